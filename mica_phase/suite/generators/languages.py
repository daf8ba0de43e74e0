"""Programs in several languages. Each is many copies of one unit, with other names and arithmetic in every copy."""

from string import Template

from numpy.random import RandomState

_OPERANDS = ("a", "b", "i", "sum", "3", "17", "1000")
_OPERATORS = "++--*"  # all the languages have these


def _arithmetic(random: RandomState, depth: int) -> str:
    if depth == 0:
        return _OPERANDS[random.randint(len(_OPERANDS))]
    operator = _OPERATORS[random.randint(len(_OPERATORS))]
    return f"({_arithmetic(random, depth - 1)} {operator} {_arithmetic(random, random.randint(depth))})"


def _copies(random: RandomState, units: int, unit: str, head: str = "", tail: str = "") -> bytes:
    """In `unit`, $n is the copy's number, $m that of an earlier copy or itself, and $x, $y and $z are expressions."""
    copies = []
    for number in range(units):
        x, y, z = (_arithmetic(random, random.randint(1, 4)) for _ in range(3))
        copies.append(Template(unit).substitute(n=number, m=random.randint(number + 1), x=x, y=y, z=z))
    return "".join([head, *copies, tail]).encode()


def go_program(random: RandomState, units: int) -> bytes:
    unit = """
// T$n keeps totals by name.
type T$n struct { totals map[string]int; items []int }
func (t *T$n) Add(name string, a, b int) int {
    sum := 0
    for i, item := range t.items { if item > a+i { sum += $x } else { t.totals[name] += $y } }
    for i := 0; i < b; i++ { t.items = append(t.items, $z) }
    return sum + new(T$m).Add(name+"$n", sum, b-1)
}
"""
    return _copies(random, units, unit, head="package work\n")


def java_program(random: RandomState, units: int) -> bytes:
    unit = """
/** Keeps totals by name. */
class Totals$n<T extends Comparable<T>> {
    private final Map<T, List<Integer>> totals = new TreeMap<>();
    int add(T name, int a, int b) {
        int sum = 0;
        for (int i = 0; i < b; i++) { if ($x > a) sum += $y; else totals.get(name).add($z); }
        return sum + new Totals$m<String>().add(name + "$n", sum, b - 1);
    }
}
"""
    return _copies(random, units, unit, head="import java.util.*;\n")


def rust_program(random: RandomState, units: int) -> bytes:
    unit = """
/// Keeps totals by name.
#[derive(Clone, Debug, Default)]
pub struct Totals$n { names: Vec<String>, last: Option<i64> }
impl Totals$n {
    pub fn add(&mut self, a: i64, b: i64) -> i64 {
        let mut sum = self.last.unwrap_or(0);
        for i in 0..b { if $x > a { sum += $y } else { self.names.push(format!("{}", $z + i)) } }
        sum + Totals$m::default().add(sum, b - 1)
    }
}
"""
    return _copies(random, units, unit, head="#![allow(warnings)]\n")


def ocaml_program(random: RandomState, units: int) -> bytes:
    unit = """
type tree$n = Leaf$n | Node$n of tree$n * int * tree$n
let rec walk$n a b = function
  | Leaf$n -> List.length [a; b]
  | Node$n (left, i, right) ->
    let sum = walk$n b a left in
    if $x > a then walk$n $y b right else List.fold_left (fun sum i -> $z) (walk$m a b Leaf$m) [i; a]
"""
    return _copies(random, units, unit)


def typescript_program(random: RandomState, units: int) -> bytes:
    unit = """
export class Totals$n<T> {
  private totals = new Map<T, number[]>();
  async add(name: T, { a, b = 2 }: { a: number; b?: number }): Promise<number> {
    let sum = 0;
    for (const i of this.totals.get(name) ?? []) sum += $x > a ? $y : $z;
    return sum + (await new Totals$m<string>().add(`$${name}$n`, { a: sum }));
  }
}
"""
    return _copies(random, units, unit)


def shell_program(random: RandomState, units: int) -> bytes:
    unit = """
step$n() {
    local a=$$1 b=$${2:-4} sum=0
    for i in $$(seq "$$b"); do
        if [ $$(($x)) -gt "$$a" ]; then sum=$$(($y)); else echo "$$i: $$(($z))" | sort > $$a.txt; fi
    done
    case $$sum in 0) step$m "$$sum" ;; *) return 1 ;; esac
}
"""
    return _copies(random, units, unit, head="#!/bin/bash\n")


def protocol_messages(random: RandomState, units: int) -> bytes:
    unit = """
// Computes $x.
message Order$n { int64 id = 1; string name = 2; repeated Order$m parts = 3; map<string, double> prices = 4; }
"""
    return _copies(random, units, unit, head='syntax = "proto3";\n')


def verilog_pipeline(random: RandomState, units: int) -> bytes:
    """Returns a circuit of arithmetic stages, whose top module has the input `clock` and the output `result`."""
    unit = """
    wire [15:0] out$n;
    if (1) begin : stage$n
        reg [15:0] sum = $n, i = 1;
        wire [15:0] a = out$m, b = count;
        always @(posedge clock) begin i <= $x; sum <= i[0] ? $y : $z; end
        assign out$n = sum;
    end
"""
    head = """module pipeline(input clock, output [15:0] result);
    reg [15:0] count = 0;
    always @(posedge clock) count <= count + 1;
"""
    tail = f"    assign result = {' ^ '.join(f'out{number}' for number in range(units))};\nendmodule\n"
    return _copies(random, units, unit, head, tail)
