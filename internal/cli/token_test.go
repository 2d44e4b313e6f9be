package cli_test

import (
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestOnlyATokenSignedAfterAnErasureOpensTheID(t *testing.T) {
	t.Parallel()
	const secret = "a-secret-for-tokens-0123456789abcdef"
	p := rig.New(t, func(c *config.Config) { c.TokenSecrets = []string{secret} }).Start(rig.API)
	sign := func() string {
		out, err := execute(t.Context(), "token", "bo", "--token-secrets", secret)
		rig.Must(t, err)
		return "Bearer " + strings.TrimSpace(out)
	}
	p.Follow("bo", "ana")
	before := sign()
	p.Do("DELETE", "/v1/users/bo", "")
	after := sign()
	rig.Expect(t, p.Call("GET", "/v1/users/bo/home", "", "Authorization", before).Status, 401)
	rig.Expect(t, p.Call("GET", "/v1/users/bo/home", "", "Authorization", after).Status, 200)
}
