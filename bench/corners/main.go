// Command corners times routes, commands and scheduler duties at two sizes, to show what grows
// faster than its work. It also measures streams and rate limits, which have no recipe to compare.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/fanline/fanline/bench/internal/site"
)

func main() {
	small := flag.Int("small", 20_000, "followers of the biggest author in the small world")
	large := flag.Int("large", 2_000_000, "the same in the large world")
	bin := flag.String("bin", "bin", "directory of Fanline's binaries")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	var names []string
	figures := map[string][]string{}
	for _, size := range []int{*small, *large} {
		w := &world{ctx: ctx, size: size}
		w.record = func(name string, figure fmt.Stringer) {
			if figures[name] == nil {
				names = append(names, name)
			}
			figures[name] = append(figures[name], figure.String())
			log.Printf("%s: %s", name, figure)
		}
		site.Run(ctx, *bin, []string{"-c", "shared_buffers=512MB", "-c", "max_wal_size=8GB"}, w.run)
	}
	fmt.Printf("| | n = %d | n = %d |\n|---|--:|--:|\n", *small, *large)
	for _, name := range names {
		fmt.Printf("| %s | %s | %s |\n", name, figures[name][0], figures[name][1])
	}
}

// rounded prints a time to about three digits.
type rounded time.Duration

func (r rounded) String() string {
	if d := time.Duration(r); d >= time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", float64(r)/1e6)
}

type text string

func (t text) String() string { return string(t) }
