# Counts the words of its input, and prints the most common ones.
my %counts;
%counts{.lc}++ for $*IN.words;
say %counts.sort({ -.value, .key }).head(5);
