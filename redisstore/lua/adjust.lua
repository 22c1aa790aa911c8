-- Changes a counter after the fact, as server/debt.go does. A sliding log is
-- written at once. Any other counter is left for the caller to save.

-- setLast rewrites a log's last entry, which also holds its debt.
local function setLast(c)
  local at, before = logEntry(c, -1)
  redis.call('LSET', c.key, -1, encode(at, before, c.used, c.debt))
end

-- settle makes c what paidOff returned.
local function settle(c, paid)
  c.debt = 0
  if c.algorithm == SLIDING_LOG then
    setLast(c)
    redis.call('RPUSH', c.key, encode(paid.at, c.used, paid.used))
  end
  c.at, c.used, c.carry, c.length = paid.at, paid.used, paid.carry, paid.length
end

local function appendLog(c, at, used)
  local expired = searchLog(c, 0, NOW - c.period, 0)
  redis.call('RPUSH', c.key, encode(at, c.used, used))
  if expired > 0 then redis.call('LTRIM', c.key, expired, -1) end
  c.at, c.used, c.length = at, used, c.length + 1 - expired
end

local function clear(c)
  if c.length > 0 then redis.call('LTRIM', c.key, 1, 0) end
  c.at, c.used, c.carry, c.debt, c.length = 0, 0, 0, 0, 0
end

local function catchUp(c)
  local now = max(NOW, c.at)
  if c.debt > 0 then
    local paid = paidOff(c)
    if paid.at > now then return 0 end
    settle(c, paid)
  end
  local _, remaining, _, at, used, carry = algorithms[c.algorithm](c, 0, now)
  if c.algorithm ~= SLIDING_LOG then c.at, c.used, c.carry = at, used, carry end
  return max(remaining, 0)
end

local function charge(c)
  local fits = min(c.cost, catchUp(c))
  if c.algorithm ~= SLIDING_LOG then
    c.used = c.used + fits
  elseif fits > 0 then
    appendLog(c, max(NOW, c.at), c.used + fits)
  end
  c.debt = boundDebt(c, c.debt + c.cost - fits)
  if c.debt > 0 and c.length > 0 then setLast(c) end
end

local function shortenLog(c, used)
  local kept = searchLog(c, 0, -1, used)
  if kept == 0 then return clear(c) end
  redis.call('LTRIM', c.key, 0, kept - 1)
  c.at, c.used, c.length = logEntry(c, -1), used, kept
  setLast(c)
end

local function refund(c)
  catchUp(c)
  local used = c.used - max(c.cost - c.debt, 0)
  c.debt = max(c.debt - c.cost, 0)
  if c.algorithm == SLIDING_LOG then
    shortenLog(c, used)
  elseif used > 0 then
    c.used = used
  else
    c.used, c.carry = 0, c.algorithm == SLIDING_COUNTER and max(c.carry + used, 0) or 0
  end
end

local adjustments = { charge = charge, refund = refund, reset = clear }

