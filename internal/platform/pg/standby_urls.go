package pg

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// A URL that lists several hosts has commas of its own, so only one that a scheme follows begins the next URL.
var (
	nextURL = regexp.MustCompile(`[,\s]+(postgres(?:ql)?://)`)
	oneURL  = regexp.MustCompile(`^postgres(?:ql)?://[^/?\s]*(?:/[^/?,\s]*)?(?:\?.*)?$`)
)

func parseStandbys(urls string) (all []*standby, err error) {
	urls = strings.Trim(urls, ", \t\r\n")
	if urls == "" {
		return nil, nil
	}
	for i, url := range strings.Split(nextURL.ReplaceAllString(urls, "\x00$1"), "\x00") {
		setting := fmt.Sprintf("entry %d of FANLINE_POSTGRES_REPLICA_URLS", i+1)
		if !oneURL.MatchString(url) {
			return nil, unreadable(setting)
		}
		cfg, err := parseURL(setting, url)
		if err != nil {
			return nil, err
		}
		cfg.ConnConfig.ValidateConnect = requireStandby
		s := &standby{address: addressOf(&cfg.ConnConfig.Config), config: cfg}
		if slices.ContainsFunc(all, func(other *standby) bool { return other.address == s.address }) { // as behind one pooler
			s.address += fmt.Sprint("#", i+1)
		}
		s.health.Store(&health{fault: errUnchecked})
		all = append(all, s)
	}
	return all, nil
}

// requireStandby has a URL with several hosts lead to the first that is a standby.
func requireStandby(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, "SELECT pg_is_in_recovery()").ReadAll()
	if err == nil && string(results[0].Rows[0][0]) != "t" {
		return errNotStandby
	}
	return err
}

// addressOf lists a URL's hosts and ports.
func addressOf(cfg *pgconn.Config) string {
	hosts := []string{net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port)))}
	for _, other := range cfg.Fallbacks {
		hosts = append(hosts, net.JoinHostPort(other.Host, strconv.Itoa(int(other.Port))))
	}
	return strings.Join(slices.Compact(hosts), ",") // a host may be tried with and without TLS
}
