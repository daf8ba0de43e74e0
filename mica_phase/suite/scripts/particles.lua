-- Particles that repel their neighbours in a grid: tables, floating point and short-lived garbage.
math.randomseed(1)
local particles = {}
for i = 1, 4000 do particles[i] = {x = math.random() * 40, y = math.random() * 40, vx = 0, vy = 0} end
for step = 1, 250 do
  local cells = {}
  for _, p in ipairs(particles) do
    local key = math.floor(p.x) * 64 + math.floor(p.y)
    local cell = cells[key] or {}
    for _, q in ipairs(cell) do
      local dx, dy = p.x - q.x, p.y - q.y
      local push = 0.001 / math.sqrt(dx * dx + dy * dy + 0.01)
      p.vx, p.vy, q.vx, q.vy = p.vx + push * dx, p.vy + push * dy, q.vx - push * dx, q.vy - push * dy
    end
    cell[#cell + 1], cells[key] = p, cell
  end
  for _, p in ipairs(particles) do p.x, p.y = (p.x + p.vx) % 40, (p.y + p.vy) % 40 end
end
print(particles[1].x)
