// Command api serves Fanline's HTTP API.
package main

import "github.com/fanline/fanline/internal/cli"

func main() { cli.Main(cli.API()) }
