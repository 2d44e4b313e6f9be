package timeline

// trimFunctions is shared by the scripts that write entries.
//
//	ARGV[1] the bytes of ids that a trim keeps
//	ARGV[2] the length past which entries are trimmed
const trimFunctions = `
local keep, limit = tonumber(ARGV[1]), tonumber(ARGV[2])
local half = math.max(16, math.floor(limit / 2))

-- Rewrites entries of the given size, trimmed if they are too long. Lua hashes every string it is
-- handed, so each byte passes through only once.
local function compact(key, size)
	local cut = size > limit and size - keep or 16
	local head = redis.call('GETRANGE', key, 0, cut - 1)
	local first = redis.call('GETRANGE', key, cut, cut + half - 17)
	local second = redis.call('GETRANGE', key, cut + half - 16, size)

	-- The floor rises over the earliest entries, which are dropped. An id is never converted to a
	-- Lua number, which would round it: its bits are read as a double, and those sort as ids do.
	local floor = 0
	for at = 9, cut, 8000 do
		local n = math.min(1000, (cut - at + 1) / 8)
		floor = math.max(floor, unpack({struct.unpack('>' .. string.rep('d', n), head, at)}, 1, n))
	end

	-- Redis doubles a string's allocation when an append overflows it. Overflowing at exactly half
	-- the limit leaves room for full entries and no more.
	redis.call('SET', key, string.sub(head, 1, 8) .. struct.pack('>d', floor), 'KEEPTTL')
	redis.call('APPEND', key, first)
	redis.call('APPEND', key, second)
end
`

// MaxBytes is the length past which entries are trimmed to the cap. Trims are Redis's largest cost,
// and at the default cap this is as seldom as an 8 KB allocation allows.
func MaxBytes(timelineCap int) int { return entriesHeader + 8*(timelineCap+timelineCap/4) }

func (s *Store) trimArgs() []any { return []any{8 * s.opts.Cap, MaxBytes(s.opts.Cap)} }
