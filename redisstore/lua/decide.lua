-- Decides on many requests, one after another: this is a bulk script. A request
-- in the mode "take" pays its charges, if all are admitted, and one in "peek" does
-- not. Any other mode is an adjustment of one counter. A counter that several
-- requests share is read once, and written once at the end.

local counters, unsaved, none = {}, {}, {}

-- keep sees that a changed counter is saved, until it is full after untilFull.
local function keep(c, untilFull)
  if c.algorithm == SLIDING_LOG then
    redis.call('PEXPIRE', c.key, lifetime(untilFull))
  elseif not c.reset then
    unsaved[#unsaved + 1] = c
  end
  c.reset = untilFull
end

local function pay(c, untilFull)
  if c.debt > 0 then settle(c, paidOff(c)) end
  if c.algorithm == SLIDING_LOG then appendLog(c, c.nextAt, c.nextUsed) end
  c.at, c.used, c.carry = c.nextAt, c.nextUsed, c.nextCarry
  keep(c, untilFull)
end

-- adjust answers the request whose key follows KEYS[k], and whose mode is ARGV[a].
local function adjust(k, a)
  local key = KEYS[k + 1]
  local c = open(key, ARGV[a + 1], ARGV[a + 2], counters[key])
  counters[key] = c
  adjustments[ARGV[a]](c)
  local outcome, remaining, untilFull = step(c, 0)
  keep(c, untilFull)
  return { outcome, remaining, untilFull, 0, 0 }
end

-- decide answers the request whose keys follow KEYS[k], and whose mode is ARGV[a].
local function decide(k, a, charges)
  local paying = ARGV[a] == 'take'
  local reply = { unpack(none, 1, 5 * charges) } -- sized once, since each growth rehashes
  for i = 1, charges do
    local key, n = KEYS[k + i], 5 * i - 4
    local c = open(key, ARGV[a + 2 * i - 1], ARGV[a + 2 * i], counters[key])
    local outcome, remaining, reset, wait
    outcome, remaining, reset, wait, c.nextAt, c.nextUsed, c.nextCarry = step(c, c.cost)
    reply[n], reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4] = outcome, remaining, reset, wait, 0
    counters[key], paying = c, paying and outcome == ADMITTED
  end
  for i = 1, charges do
    local c, n = counters[KEYS[k + i]], 5 * i - 4
    if paying and c.cost > 0 then
      pay(c, reply[n + 2])
      reply[n + 4] = c.algorithm == LEAKY_BUCKET and NOW + c.reset or c.at
    elseif reply[n] == ADMITTED then -- describe it unpaid
      reply[n], reply[n + 1], reply[n + 2], reply[n + 3] = step(c, 0)
    end
  end
  return reply
end

local replies, k, a = {}, 0, 1
while k < #KEYS do
  local charges = ARGV[a] + 0
  local answer = adjustments[ARGV[a + 1]] and adjust or decide
  local ok, reply = pcall(answer, k, a + 1, charges) -- a spoiled key fails only its own requests
  if not ok then
    reply = tostring(type(reply) == 'table' and reply.err or reply)
    -- go-redis leaves a demoted master only if the whole command fails so.
    local readOnly = string.match(reply, 'READONLY .*')
    if readOnly then return redis.error_reply(readOnly) end
  end
  replies[#replies + 1] = reply
  k, a = k + charges, a + 2 + 2 * charges
end

for _, c in ipairs(unsaved) do
  redis.call('SET', c.key, encode(c.at, c.used, c.carry, c.debt), 'PX', lifetime(c.reset))
end
return replies
