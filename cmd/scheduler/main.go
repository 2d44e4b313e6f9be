// Command scheduler runs Fanline's periodic duties.
package main

import "github.com/fanline/fanline/internal/cli"

func main() { cli.Main(cli.Scheduler()) }
