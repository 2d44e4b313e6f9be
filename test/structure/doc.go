// Package structure tests the rules of the code's layout that concern SQL. Those that concern
// imports are in .golangci.yml.
package structure
