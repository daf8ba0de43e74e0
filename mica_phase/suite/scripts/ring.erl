%% Processes in a ring pass messages on, and each keeps a map of what it has seen.
-mode(compile).

main(_) ->
    First = lists:foldl(fun(_, Next) -> spawn(fun() -> relay(Next, #{}) end) end, self(), lists:seq(1, 500)),
    lists:foreach(fun(N) -> First ! {N, []}, receive _ -> ok end end, lists:seq(1, 500)).

relay(Next, Seen) ->
    receive {N, Path} ->
        Next ! {N, lists:sublist([N | Path], 5)},
        relay(Next, maps:update_with(N rem 50, fun(Count) -> Count + 1 end, 1, Seen))
    end.
