// Indexes pairs of words: collections, strings and boxing.
import java.io.*;
import java.util.*;

class Concordance {
    public static void main(String[] arguments) throws IOException {
        Map<String, List<Integer>> places = new HashMap<>();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        int number = 0;
        for (String line; (line = input.readLine()) != null; number++) {
            String[] words = line.toLowerCase().split(" ");
            for (int i = 1; i < words.length; i++)
                places.computeIfAbsent(words[i - 1].concat(words[i]), pair -> new ArrayList<>()).add(number);
        }
        System.out.println(new TreeMap<>(places).firstKey());
    }
}
