package auth

import (
	"errors"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/fanline/fanline/internal/platform/fault"
)

const (
	// audience is what a token's aud must include, if it has one.
	audience = "fanline"
	// clockSkew is how far ahead of ours the signer's clock may be.
	clockSkew = 30 * time.Second
)

// Token is a checked per-user token.
type Token struct {
	User    string
	Issued  time.Time // zero if unknown
	Expires time.Time
}

type claims struct {
	jwt.RegisteredClaims
	// Issued takes the place of IssuedAt, which drops the fraction of a second that tells a token
	// signed just after an erasure from one signed just before.
	Issued float64 `json:"iat,omitempty"`
}

// Sign writes the token as an HS256 JWT.
func (t Token) Sign(secret string) (string, error) {
	c := claims{RegisteredClaims: jwt.RegisteredClaims{Subject: t.User, ExpiresAt: jwt.NewNumericDate(t.Expires)}}
	if !t.Issued.IsZero() {
		c.Issued = float64(t.Issued.UnixMicro()) / 1e6
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString([]byte(secret))
}

// ErrNotSigned is the refusal of a text that none of the secrets signed.
var ErrNotSigned = errors.New("not an HS256 JWT signed with a known secret")

// ParseToken accepts an HS256 JWT that is signed with one of the secrets, is meant for Fanline and
// is valid now. It returns ErrNotSigned, or a fault.Unauthorized that names the claim at fault.
func ParseToken(text string, secrets []string) (Token, error) {
	var keys jwt.VerificationKeySet
	for _, secret := range secrets {
		keys.Keys = append(keys.Keys, []byte(secret))
	}
	var c claims
	// The library has one leeway for all times, and exp must have none.
	_, err := jwt.ParseWithClaims(text, &c, func(*jwt.Token) (any, error) { return keys, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithoutClaimsValidation())
	now := time.Now()
	signersNow := now.Add(clockSkew)
	switch {
	case err != nil:
		return Token{}, ErrNotSigned
	case c.ExpiresAt == nil:
		return Token{}, refuse("has no exp claim")
	case !now.Before(c.ExpiresAt.Time):
		return Token{}, refuse("has expired")
	case c.NotBefore != nil && c.NotBefore.After(signersNow):
		return Token{}, refuse("is not valid yet, by its nbf claim")
	case len(c.Audience) > 0 && !slices.Contains(c.Audience, audience):
		return Token{}, refuse(`is meant for another service: its aud claim lacks "` + audience + `"`)
	}
	token := Token{User: c.Subject, Expires: c.ExpiresAt.Time}
	// An iat in the future, as one in milliseconds is, would outlive every erasure.
	if c.Issued > 0 && c.Issued <= float64(signersNow.Unix()) {
		token.Issued = time.UnixMicro(int64(c.Issued * 1e6))
	}
	return token, nil
}

func refuse(reason string) error { return fault.New(fault.Unauthorized, "", "the token %s", reason) }
