// Command worker delivers posts to timelines.
package main

import "github.com/fanline/fanline/internal/cli"

func main() { cli.Main(cli.Worker()) }
