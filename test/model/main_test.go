// Package model_test holds the whole system to the definition of a feed in internal/testkit/model.
package model_test

import (
	"flag"
	"log"
	"testing"

	"github.com/fanline/fanline/internal/testkit/testenv"
)

// The two model tests are short and seeded by default. For a long run on a fresh seed:
//
//	go test ./test/model -timeout 0 -rapid.seed 0 -rapid.checks 2000
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"rapid.seed": "1", "rapid.checks": "12", "rapid.steps": "80", "rapid.shrinktime": "5s", "rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	testenv.Main(m)
}
