(* Builds search trees of random keys, without changing any in place. *)
datatype tree = Leaf | Node of tree * int * tree;
fun insert (key, Leaf) = Node (Leaf, key, Leaf)
  | insert (key, tree as Node (left, middle, right)) =
      if key < middle then Node (insert (key, left), middle, right)
      else if key > middle then Node (left, middle, insert (key, right))
      else tree;
fun height Leaf = 0
  | height (Node (left, _, right)) = 1 + Int.max (height left, height right);
fun grow (0, _, tree) = tree
  | grow (count, seed, tree) = grow (count - 1, seed * 48271 mod 2147483647, insert (seed, tree));
List.app (fn seed => print (Int.toString (height (grow (20000, seed, Leaf))) ^ "\n")) (List.tabulate (40, fn i => i + 1));
