// Books transfers between accounts: generic collections, decimals and queries.
using System;
using System.Collections.Generic;
using System.Linq;

class Ledger {
    static void Main() {
        var random = new Random(1);
        var accounts = new SortedDictionary<int, List<decimal>>();
        for (int i = 0; i < 200000; i++) {
            int number = random.Next(20000);
            if (!accounts.ContainsKey(number)) accounts[number] = new List<decimal>();
            accounts[number].Add(random.Next(100000) / 100m);
        }
        var lines = accounts.OrderBy(account => account.Value.Sum()).Select(account => $"{account.Key} {account.Value.Max()}");
        Console.WriteLine(string.Join("\n", lines).Length);
    }
}
