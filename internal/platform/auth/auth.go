// Package auth checks API keys, and signs and checks per-user tokens.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
)

// Keys is the set of API keys, kept as hashes so that comparing them reveals not even a length.
type Keys [][sha256.Size]byte

// NewKeys hashes keys.
func NewKeys(keys []string) Keys {
	hashes := make(Keys, len(keys))
	for i, key := range keys {
		hashes[i] = sha256.Sum256([]byte(key))
	}
	return hashes
}

// Has reports, in constant time, whether key is one of the set.
func (k Keys) Has(key string) bool {
	hash, matches := sha256.Sum256([]byte(key)), 0
	for _, known := range k {
		matches |= subtle.ConstantTimeCompare(hash[:], known[:])
	}
	return matches == 1
}
