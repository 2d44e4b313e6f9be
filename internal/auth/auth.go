// Package auth checks API keys, and signs and checks per-user tokens.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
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

// Token is a checked per-user token.
type Token struct {
	User    string
	Expires time.Time
}

// Sign writes the token as an HS256 JWT.
func (t Token) Sign(secret string) (string, error) {
	claims := jwt.RegisteredClaims{Subject: t.User, ExpiresAt: jwt.NewNumericDate(t.Expires)}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
}

// ParseToken accepts an unexpired HS256 JWT signed with one of the secrets.
func ParseToken(text string, secrets []string) (Token, error) {
	var keys jwt.VerificationKeySet
	for _, secret := range secrets {
		keys.Keys = append(keys.Keys, []byte(secret))
	}
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(text, &claims, func(*jwt.Token) (any, error) { return keys, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired())
	if err != nil {
		return Token{}, fmt.Errorf("check token: %w", err)
	}
	return Token{User: claims.Subject, Expires: claims.ExpiresAt.Time}, nil
}
