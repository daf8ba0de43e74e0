# Counts the words of its input in a persistent map.
use str
var counts = [&]
for word [(str:split ' ' (slurp))] {
  if (has-key $counts $word) { set counts[$word] = (+ $counts[$word] 1) } else { set counts[$word] = 1 }
}
count $counts
