// Groups, sorts and prints orders: objects, maps, closures, strings and regular expressions.
const orders = JSON.parse(require("fs").readFileSync(process.argv[2], "utf8"));
for (let round = 0; round < 2; round++) {
  const byCustomer = new Map();
  for (const { customer, items, note } of orders) {
    const entry = byCustomer.get(customer) ?? { customer, spent: 0, words: new Set() };
    entry.spent += items.filter((item) => item.price > round).reduce((sum, item) => sum + item.price, 0);
    for (const word of note.toLowerCase().split(/[ .]+/)) entry.words.add(word);
    byCustomer.set(customer, entry);
  }
  const ranked = [...byCustomer.values()].sort((a, b) => b.spent - a.spent);
  console.log(JSON.stringify(ranked.map((entry) => ({ ...entry, words: entry.words.size }))).length);
}
