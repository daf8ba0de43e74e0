// Clocks the generated pipeline.
module bench;
    reg clock = 0;
    wire [15:0] result;
    pipeline circuit(clock, result);
    initial begin
        repeat (400) #1 clock = ~clock;
        $display(result);
    end
endmodule
