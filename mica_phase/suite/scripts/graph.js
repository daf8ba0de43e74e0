// Finds the distances in a random graph, and writes and reads the result as JSON.
let seed = 1;
const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
const towns = Array.from({ length: 40000 }, (_, id) => ({ id, name: `town ${id}`, roads: [] }));
for (const town of towns) for (let i = 0; i < 4; i++) town.roads.push(towns[random(towns.length)]);
let total = 0;
for (let start = 0; start < 8; start++) {
  const distances = new Map([[towns[start], 0]]);
  for (const [town, distance] of distances)
    for (const next of town.roads) if (!distances.has(next)) distances.set(next, distance + 1);
  const rows = [...distances].filter(([town]) => town.id % 4 == 0).map(([town, distance]) => [town.name, distance]);
  total += JSON.parse(JSON.stringify(rows)).length;
}
print(total);
