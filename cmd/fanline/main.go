// Command fanline is the operator's tool.
package main

import "github.com/fanline/fanline/internal/cli"

func main() { cli.Main(cli.Fanline()) }
