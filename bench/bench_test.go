package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/testkit/testenv"
)

// TestMain lets the test binary stand in for a recipe's processes.
func TestMain(m *testing.M) {
	if os.Getenv(recipeVariable) != "" {
		main()
		return
	}
	testenv.Main(m)
}

func TestRecipesServeTheModelsFeeds(t *testing.T) {
	var out strings.Builder
	cmd := command()
	cmd.SetOut(&out)
	// An audience of several chunks, then feeds of every length from one post up.
	cmd.SetArgs(strings.Fields("--scenarios celebrity,graph --followers 2500 --users 200 --follows 5 --cap 400 " +
		"--systems zset,list,pull,limit --rounds 1 --seed 1"))
	if err := cmd.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{zset, list, pull, limit} {
		if !strings.Contains(out.String(), "| "+name+" |") {
			t.Errorf("no row for %s in\n%s", name, out.String())
		}
	}
}

// fixedFeed serves the same posts to everyone.
type fixedFeed struct {
	system
	serials []int
}

func (f fixedFeed) home(_ user, _ int, _ string, into *page) error {
	for _, serial := range f.serials {
		into.Items = append(into.Items, item{body(serial)})
	}
	return nil
}

func TestCheckAcceptsOnlyTheDefinedFeed(t *testing.T) {
	w := &world{edges: []edge{{Follower: 0, Author: 1}}, readers: []user{0}, history: []user{1, 2, 1}}
	w.index()
	m := newModel(w)
	m.add(1, entry{id: 20, serial: 3})
	m.add(1, entry{id: 10, serial: 4})
	if err := m.check(fixedFeed{serials: []int{3, 4, 2, 0}}, 0, 10); err != nil {
		t.Error(err)
	}
	for fault, serials := range map[string][]int{
		"gap": {3, 2, 0}, "short": {3, 4, 2}, "order": {4, 3, 2, 0}, "repeat": {3, 4, 2, 0, 0}, "stranger": {3, 4, 2, 1, 0},
	} {
		if m.check(fixedFeed{serials: serials}, 0, 10) == nil {
			t.Errorf("%s went unnoticed", fault)
		}
	}
}

func TestWorldsHaveFullTimelines(t *testing.T) {
	o := options{readers: 200, cap: 100}
	for _, name := range []string{"large", "small", "pages", "wide", "backlog"} {
		w, err := worlds[name](o, rand.New(rand.NewPCG(1, 0)))
		if err != nil {
			t.Fatal(err)
		}
		w.index()
		if len(distinct(slices.Clone(w.edges))) != len(w.edges) {
			t.Errorf("%s repeats an edge", name)
		}
		m := newModel(w)
		for _, reader := range w.readers {
			if got := len(m.feed(reader, o.cap)); got != o.cap {
				t.Fatalf("%s: reader %d has %d posts, want %d", name, reader, got, o.cap)
			}
		}
	}
}

func TestJudgeComparesWithTheBestRival(t *testing.T) {
	r := results{}
	for system, values := range map[string][]float64{fixed: {1, 60, 900}, zset: {20}, list: {30}} {
		for _, value := range values {
			r[system] = append(r[system], sample{figures: []figure{{pageRate, value}, {totalCPU, value}}})
		}
	}
	var margins []float64
	for _, v := range judge(scenario{targets: []target{
		{fixed, pageRate, 1, everyRecipe},
		{fixed, totalCPU, 1.5, []string{zset, list}},
		{fixed, totalCPU, 240, nil},
		{fixed, pageRate, 1, []string{pull}}, // pull was not run
	}}, r) {
		margins = append(margins, v.margin())
	}
	if want := []float64{2, 0.5, 4}; !slices.Equal(margins, want) {
		t.Errorf("margins are %v, want %v", margins, want)
	}
}

func TestReadEdges(t *testing.T) {
	read := func(text string) ([]edge, error) {
		path := filepath.Join(t.TempDir(), "edges")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return readEdges(path)
	}
	got, err := read("\ufeff# a comment\r\n1\t2\r\n\r\n0,1,x\n1 2\n")
	if want := []edge{{Follower: 0, Author: 1}, {Follower: 1, Author: 2}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("read %v, %v; want %v", got, err, want)
	}
	for text, want := range map[string]string{"1 2\nana 2": ":2: \"ana\"", "1": ":1: want 2 columns", "# only": "no rows"} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
