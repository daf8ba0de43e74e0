% Places queens so that none attacks another.
#const n = 45.
{ queen(Row, 1..n) } = 1 :- Row = 1..n.
:- queen(R1, C), queen(R2, C), R1 < R2.
:- queen(R1, C1), queen(R2, C2), R1 < R2, R2 - R1 = |C2 - C1|.
