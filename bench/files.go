package main

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// message is a line of a trace: Author wrote to Follower at a time.
type message struct {
	edge
	at int64
}

func readEdges(path string) (edges []edge, err error) {
	err = readRows(path, []int{32, 32}, func(row []int64) {
		edges = append(edges, edge{Follower: user(row[0]), Author: user(row[1])})
	})
	return distinct(edges), err
}

func readTrace(path string) (trace []message, err error) {
	if path == "" {
		return nil, errors.New("give the trace's file with --trace")
	}
	err = readRows(path, []int{32, 32, 64}, func(row []int64) {
		trace = append(trace, message{edge{Author: user(row[0]), Follower: user(row[1])}, row[2]})
	})
	slices.SortStableFunc(trace, func(a, b message) int { return cmp.Compare(a.at, b.at) })
	return trace, err
}

func distinct(edges []edge) []edge {
	slices.SortFunc(edges, func(a, b edge) int {
		return cmp.Or(cmp.Compare(a.Follower, b.Follower), cmp.Compare(a.Author, b.Author))
	})
	return slices.Compact(edges)
}

// readRows reads leading columns of natural numbers that fit signed integers of
// the given widths. It shares no code with Fanline's importer, so that the model
// is a check on that too.
func readRows(path string, bits []int, each func(row []int64)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text := io.Reader(file)
	if strings.HasSuffix(path, ".gz") {
		if text, err = gzip.NewReader(file); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	lines, row, empty := bufio.NewScanner(text), make([]int64, len(bits)), true
	for number := 1; lines.Scan(); number++ {
		fields := strings.FieldsFunc(lines.Text(), func(r rune) bool { return strings.ContainsRune(" \t,;\ufeff", r) })
		if len(fields) == 0 || strings.ContainsAny(fields[0][:1], "#%") {
			continue
		}
		if len(fields) < len(row) {
			return fmt.Errorf("%s:%d: want %d columns, found %d", path, number, len(row), len(fields))
		}
		for i := range row {
			if row[i], err = strconv.ParseInt(fields[i], 10, bits[i]); err != nil || row[i] < 0 {
				return fmt.Errorf("%s:%d: %q is not a natural number below 2^%d", path, number, fields[i], bits[i]-1)
			}
		}
		each(row)
		empty = false
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if empty {
		return fmt.Errorf("%s has no rows", path)
	}
	return nil
}
