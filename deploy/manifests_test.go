package deploy_test

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dustin/go-humanize"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

var services = []string{"api", "worker", "scheduler"}

type container struct {
	Command []string
	Env     []struct {
		Name, Value string
		From        struct {
			Secret struct {
				Key      string
				Optional bool
			} `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Resources struct{ Limits struct{ Memory string } }
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

// patched returns a workload's container with the base's patches applied.
func patched(t *testing.T, name string, patches ...string) container {
	t.Helper()
	load := func(name string) container {
		return decode[struct {
			Spec struct {
				Template struct {
					Spec struct{ Containers []container }
				}
			}
		}](t, "k8s/base/"+name+".yaml").Spec.Template.Spec.Containers[0]
	}
	c := load(name)
	for _, patch := range patches {
		p := load(patch)
		c.Env, c.Ports = append(c.Env, p.Env...), append(c.Ports, p.Ports...)
		c.Startup, c.Liveness, c.Readiness = cmp.Or(p.Startup, c.Startup), cmp.Or(p.Liveness, c.Liveness), cmp.Or(p.Readiness, c.Readiness)
	}
	return c
}

// configMap returns the production settings as NAME=value.
func configMap(t *testing.T) (env []string) {
	t.Helper()
	for _, dir := range []string{"base", "overlays/production"} {
		env = append(env, decode[struct {
			Maps []struct{ Literals []string } `yaml:"configMapGenerator"`
		}](t, "k8s/"+dir+"/kustomization.yaml").Maps[0].Literals...)
	}
	return env
}

// command runs the container's program with its variables and env, and no others.
func (c container) command(t *testing.T, secret map[string]string, env ...string) *exec.Cmd {
	t.Helper()
	for _, v := range c.Env {
		ref := v.From.Secret
		if ref.Key != "" && !ref.Optional && secret[ref.Key] == "" {
			t.Fatalf("%s needs the secret's %s", v.Name, ref.Key)
		}
		env = append(env, v.Name+"="+cmp.Or(v.Value, secret[ref.Key]))
	}
	_, err := os.Stat("../cmd/" + c.Command[0])
	rig.Must(t, err)
	self, err := os.Executable()
	rig.Must(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	env = append(env, "GORACE=atexit_sleep_ms=0")
	cmd.Args, cmd.Env = c.Command, env
	return cmd
}

func TestPodsMigrateStartAndPassTheirProbesWithoutRedis(t *testing.T) {
	redis := testenv.Redis(t)
	rig.Must(t, redis.Stop())
	secret := map[string]string{"postgres-url": testenv.Postgres(t), "redis-url": redis.URL(), "api-keys": rig.Key}
	if out, err := patched(t, "migrate", "every-pod").command(t, secret).CombinedOutput(); err != nil {
		t.Fatalf("migrate: %v: %s", err, out)
	}
	for _, name := range services {
		t.Run(name, func(t *testing.T) {
			c := patched(t, name, "every-pod", "every-service")
			cmd := c.command(t, secret, append(configMap(t), "FANLINE_LISTEN=127.0.0.1:0", "FANLINE_ADMIN_LISTEN=127.0.0.1:0")...)
			stderr, err := cmd.StderrPipe()
			rig.Must(t, err)
			rig.Must(t, cmd.Start())
			var log string
			for lines := bufio.NewScanner(stderr); !strings.Contains(log, `"started"`); log += lines.Text() {
				if !lines.Scan() {
					t.Fatalf("it did not start: %s", log)
				}
			}
			if !strings.Contains(log, `"service":"`+name+`"`) {
				t.Errorf("it runs another service: %s", log)
			}
			urls := map[string]string{"admin": "http://" + find(`"admin":"(.*?)"`, log)[0]}
			for _, p := range []probe{c.Startup, c.Liveness, c.Readiness} {
				get(t, urls[p.Get.Port]+p.Get.Path)
			}
			rig.Must(t, cmd.Process.Signal(syscall.SIGTERM))
			rig.Must(t, cmd.Wait())
		})
	}
}

func TestListenersAreOpenOnTheDeclaredPorts(t *testing.T) {
	settings := map[string]string{"http": "FANLINE_LISTEN", "admin": "FANLINE_ADMIN_LISTEN"}
	for _, name := range services {
		for _, port := range patched(t, name, "every-service").Ports {
			want := fmt.Sprintf("%s=:%d", settings[port.Name], port.Number)
			if !slices.Contains(configMap(t), want) || !strings.Contains(read(t, "../Dockerfile"), want) {
				t.Errorf("%s's %s port needs %s in the ConfigMap and the Dockerfile", name, port.Name, want)
			}
		}
	}
	for _, name := range find(`[pP]ort: ([a-z]+)`, read(t, "k8s/base/api.yaml")+read(t, "k8s/base/network.yaml")) {
		if settings[name] == "" {
			t.Errorf("no listener is named %s", name)
		}
	}
}

func TestGoCollectsBeforeTheMemoryLimit(t *testing.T) {
	for _, name := range services {
		limit, err := humanize.ParseBytes(patched(t, name).Resources.Limits.Memory)
		rig.Must(t, err)
		soft, err := humanize.ParseBytes(strings.Join(find(`GOMEMLIMIT, value: (\w+)`, read(t, "k8s/base/"+name+".yaml")), ""))
		rig.Must(t, err)
		if soft > limit/10*9 {
			t.Errorf("%s: GOMEMLIMIT is %d bytes of a limit of %d", name, soft, limit)
		}
	}
}

func TestKEDAScalesBeforeTheQueueIsFull(t *testing.T) {
	want := fmt.Sprintf(`threshold: "%d"`, config.Default().QueueDepth/2)
	if !strings.Contains(read(t, "k8s/autoscaling/keda/scaledobject.yaml"), want) {
		t.Errorf("the ScaledObject lacks %s", want)
	}
}

func TestDeletingAnOverlayLeavesTheNamespace(t *testing.T) {
	if text := readAll(t, "k8s/base/kustomization.yaml", "k8s/overlays/*/kustomization.yaml"); len(find(`(?m)^ *- .*namespace\.yaml`, text)) > 0 {
		t.Error("a kustomization lists the namespace, which holds the Secret and the volumes")
	}
}
