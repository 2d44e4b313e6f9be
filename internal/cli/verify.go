package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ops"
)

func (a *program) verify() *cobra.Command {
	cmd := &cobra.Command{Use: "verify [USER...]", Short: "Compare cached feeds with Postgres; fail if one is left wrong"}
	sample := cmd.Flags().Int("sample", 1000, "check this many active readers, picked at random")
	all := cmd.Flags().Bool("all", false, "check every active reader")
	repair := cmd.Flags().Bool("repair", false, "rebuild the timelines that are wrong")
	cmd.MarkFlagsMutuallyExclusive("sample", "all")
	cmd.RunE = a.withSystem(func(cmd *cobra.Command, sys *app.System, names []string) error {
		var pages readerPages
		switch ctx := cmd.Context(); {
		case len(names) > 0 && (*all || cmd.Flags().Changed("sample")):
			return errors.New("give users, --sample or --all, but only one of them")
		case *sample < 1:
			return fmt.Errorf("--sample is %d; it must be 1 or more", *sample)
		case len(names) > 0:
			pages = namedReaders(ctx, sys, names)
		case *all:
			pages = sys.Graph.ListReaders(ctx, false, readersPerPage)
		default:
			pages = onePage(sys.Graph.SampleReaders(ctx, *sample))
		}
		var found audit
		err := eachReader(cmd.Context(), sys, pages, func(ctx context.Context, reader graph.Listed) error {
			verdict, err := sys.Ops.Verify(ctx, reader.Name)
			if err == nil && verdict.Wrong() && *repair {
				_, err = sys.Ops.Rebuild(ctx, reader.Name)
			}
			if err == nil {
				found.add(reader.Name, verdict, *repair)
			}
			return err
		})
		if err != nil {
			return err
		}
		if err := present(cmd, &found); err != nil || found.Mismatched == found.Repaired {
			return err
		}
		return errors.New("cached feeds differ from Postgres; mend them with --repair")
	})
	return cmd
}

// audit counts every reader checked, and lists the first few that were wrong.
type audit struct {
	mu         sync.Mutex
	Checked    int        `json:"checked"`
	Matched    int        `json:"matched"`
	Uncached   int        `json:"uncached"`
	Mismatched int        `json:"mismatched"`
	Repaired   int        `json:"repaired"`
	Mismatches []mismatch `json:"mismatches"`
}

type mismatch struct {
	User       string   `json:"user"`
	WrongEdges bool     `json:"wrong_edges"`
	Missing    []string `json:"missing"`
}

func (a *audit) add(user string, verdict ops.Verdict, repaired bool) {
	const mostListed = 100
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Checked++
	switch {
	case !verdict.Cached:
		a.Uncached++
	case !verdict.Wrong():
		a.Matched++
	default:
		if a.Mismatched++; repaired {
			a.Repaired++
		}
		if len(a.Mismatches) < mostListed {
			m := mismatch{User: user, WrongEdges: verdict.WrongEdges}
			for _, post := range verdict.Missing {
				m.Missing = append(m.Missing, post.String())
			}
			a.Mismatches = append(a.Mismatches, m)
		}
	}
}

func (a *audit) describe(w io.Writer) {
	for _, m := range a.Mismatches {
		if m.WrongEdges {
			fmt.Fprintf(w, "%q: cached follows, mutes or blocks are wrong\n", m.User)
		}
		if len(m.Missing) > 0 {
			fmt.Fprintf(w, "%q: posts missing: %d, the newest being %s\n", m.User, len(m.Missing), m.Missing[0])
		}
	}
	fmt.Fprintf(w, "Readers checked: %d (%d right, %d not cached, %d wrong, %d repaired).\n", a.Checked, a.Matched, a.Uncached, a.Mismatched, a.Repaired)
	if a.Checked == a.Uncached {
		fmt.Fprintln(w, "No timeline was compared, so this shows nothing about the cache.")
	}
}
