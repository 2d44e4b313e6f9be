// Package chaos tests the real programs against real servers that fail. It holds only tests, and
// they run on Linux.
//
// A site is the servers, a fleet is the programs on it, and a load is a client that keeps a history
// of its writes and holds every read to it. Each fault is done to the first two while the third runs.
// go test does a few faults; make chaos does them all, more than once.
//
// A crowd is a site with thousands of readers, on which make recovery measures what faults cost.
package chaos
