// Package system_test follows posts through the whole system, in one process: delivery, recovery,
// restores, clocks and upgrades. Package chaos does the like to real programs.
package system_test

import (
	"testing"

	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
