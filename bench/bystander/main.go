// Command bystander shows what one client's excess costs everyone else. On a new installation with
// default settings, a bystander makes 200 reads and 10 posts a second: first alone, and then
// beside an abuse. It knows the programs only from outside, so it can compare any two builds.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/fanline/fanline/bench/internal/site"
)

func main() {
	bin := flag.String("bin", "bin", "directory of Fanline's binaries")
	names := flag.String("abuses", "", "run only these, comma-separated")
	alone := flag.Duration("alone", 8*time.Second, "how long to measure the bystander alone")
	beside := flag.Duration("beside", 12*time.Second, "how long to measure it beside the abuse")
	logs := flag.Bool("logs", false, "show the services' warnings")
	flag.Usage = usage
	flag.Parse()
	if min(*alone, *beside) < time.Second || max(*alone, *beside) > 10*time.Minute {
		log.Fatal("-alone and -beside must be from 1s to 10m")
	}
	chosen, err := choose(*names)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	table := heading
	for _, a := range chosen {
		site.Run(ctx, *bin, nil, func(s *site.Site) {
			if !*logs {
				s.Log = nil
			}
			row := runTrial(ctx, s, a, *alone, *beside).row()
			log.Print(row)
			table += row
		})
	}
	fmt.Print(table)
}

func usage() {
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "\nAbuses:")
	for _, a := range abuses {
		fmt.Fprintf(os.Stderr, "  %-16s %s\n", a.name, a.summary)
	}
}

func choose(names string) (chosen []abuse, err error) {
	if names == "" {
		return abuses, nil
	}
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(abuses, func(a abuse) bool { return a.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no abuse named %q; -help lists them", name)
		}
		chosen = append(chosen, abuses[i])
	}
	return chosen, nil
}
