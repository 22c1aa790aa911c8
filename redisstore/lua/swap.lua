-- Swaps one record of a fleet. A value is its version, as 16 hex digits, and then its data.
--
-- KEYS: the record
-- ARGV: the version expected, the next version, the next data (empty to only read), milliseconds to keep it
-- Reply: the version stored, its data unless the caller has it, and the clock's seconds and microseconds

local missing = '0000000000000000'
local old, next_version, next_data, ttl = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

-- Anything else under the key counts as missing, and so gets replaced. Any other error is the caller's to know.
local value = redis.pcall('GET', KEYS[1])
if type(value) == 'table' and not string.find(value.err, 'WRONGTYPE', 1, true) then
  return value
end
local version = type(value) == 'string' and string.sub(value, 1, 16) or ''
if #version ~= 16 or not string.find(version, '^[0-9a-f]+$') then
  version = missing
end

local data = ''
if version == old and next_data ~= '' then
  redis.call('SET', KEYS[1], next_version .. next_data, 'PX', ttl)
  version = next_version
elseif version ~= old and version ~= missing then
  data = string.sub(value, 17)
end

local clock = redis.call('TIME')
return { version, data, clock[1], clock[2] }
