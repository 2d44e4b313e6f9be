package deploy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

type rule struct {
	Alert, Expr string
	Annotations struct{ Runbook string }
}

func alerts(t *testing.T) []rule {
	t.Helper()
	return decode[struct{ Groups []struct{ Rules []rule } }](t, "monitoring/alerts.yml").Groups[0].Rules
}

// queries returns the PromQL of the alerts, the dashboard and the autoscaler.
func queries(t *testing.T) []string {
	t.Helper()
	found := find(`query: (.*)`, read(t, "k8s/autoscaling/keda/scaledobject.yaml"))
	for _, alert := range alerts(t) {
		found = append(found, alert.Expr)
	}
	for _, panel := range decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, "monitoring/dashboard.json").Panels {
		for _, target := range panel.Targets {
			found = append(found, target.Expr)
		}
	}
	return found
}

func TestEveryMetricAndLabelIsInARealScrape(t *testing.T) {
	// Even a standby that is passed over has its series.
	p := rig.New(t, func(c *config.Config) { c.Adaptive, c.PostgresReplicaURLs = true, c.PostgresURL }).Start(rig.All)
	p.Follow("ana", "bo")
	p.Home("ana")
	p.Post("bo", "hello")
	p.Drain()
	var scrape string
	testenv.Eventually(t, "every duty has run, and the standby is checked", func() bool {
		scrape = get(t, p.AdminURL+"/metrics")
		return len(find(`duty="\w+",result="ok"`, scrape)) == len(p.Duties()) && strings.Contains(scrape, "fanline_standby_lag_bytes")
	})

	const metric = `\b(?:fanline|process)_\w+`
	for _, query := range slices.Concat(queries(t), find(`\bfanline_\w+`, read(t, "../docs/monitoring.md"))) {
		var series string
		for _, name := range find(metric, query) {
			lines := find(`(?m)^`+name+`(?:_bucket)?[{ ].*`, scrape)
			if len(lines) == 0 {
				t.Errorf("%s is not exported", name)
			}
			series += strings.Join(lines, "\n")
		}
		labels := find(`\w+="[^"]*"`, query)
		for _, list := range find(`by \((.*?)\)`, query) {
			labels = append(labels, strings.Split(list+"=", ", ")...)
		}
		for _, label := range labels {
			if !strings.HasPrefix(label, "job") && !strings.Contains(series, label) { // Prometheus adds job
				t.Errorf("no series has %s in %s", label, query)
			}
		}
	}
}

func TestEveryAlertHasARunbookAndTests(t *testing.T) {
	type check struct {
		Alertname string
		Expected  []struct{} `yaml:"exp_alerts"`
	}
	fires, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range decode[struct {
		Tests []struct {
			Checks []check `yaml:"alert_rule_test"`
		}
	}](t, "monitoring/alerts_test.yml").Tests {
		for _, c := range test.Checks {
			if len(c.Expected) > 0 {
				fires[c.Alertname] = true
			} else {
				quiet[c.Alertname] = true
			}
		}
	}
	for _, alert := range alerts(t) {
		name := alert.Alert
		if !fires[name] || !quiet[name] {
			t.Errorf("%s needs a promtool test that it fires and one that it stays quiet", name)
		}
		if !strings.HasPrefix(read(t, "../"+alert.Annotations.Runbook), "# "+name+"\n") {
			t.Errorf("%s is not the runbook of %s", alert.Annotations.Runbook, name)
		}
		if !strings.Contains(read(t, "../docs/runbooks/README.md"), "("+name+".md)") {
			t.Errorf("the list of runbooks lacks %s", name)
		}
	}
}
