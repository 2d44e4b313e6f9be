// Package chaos tests the real programs against real servers that fail. It holds only tests, and
// they run on Linux.
//
// A site is the servers, a fleet is the programs on it, and a load is a client that keeps a model
// of what it was promised. Each fault is done to the first two while the third runs. go test does
// a few faults; make chaos does them all, many times.
package chaos
