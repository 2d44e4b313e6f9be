package localdb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	superuser         = "postgres"
	duplicateDatabase = "42P04"
)

// Postgres is a private Postgres server.
type Postgres struct {
	server
	bin   string
	args  []string
	owner *syscall.Credential // whom it runs as; nil unless we are root
	// primary is the host:port that a standby copies and follows, and "" for any other server.
	primary string
}

// StartPostgres starts a server on the data in dir, creating it (UTF8, C
// locale) on first use. args go to the postgres command, as in "-c",
// "fsync=off". ctx bounds only the start.
func StartPostgres(ctx context.Context, dir string, args ...string) (*Postgres, error) {
	initdb, err := postgresProgram.find(ctx, os.Getenv("PATH"))
	if err != nil {
		return nil, err
	}
	// The server that matches initdb is the one beside it.
	if initdb, err = filepath.EvalSymlinks(initdb); err != nil {
		return nil, err
	}
	p := &Postgres{bin: filepath.Dir(initdb), args: args, owner: unprivileged()}
	// Unlike SIGKILL, SIGQUIT also ends busy backends and frees shared memory. It saves nothing
	// either: the next start recovers from the WAL.
	p.server = server{engine: p, name: "postgres", dir: dir, crashSignal: syscall.SIGQUIT}
	if err := p.start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// StartStandby copies the server into dir, and starts a hot standby there that follows it.
// via is the address by which the standby reaches it.
func (p *Postgres) StartStandby(ctx context.Context, dir, via string) (*Postgres, error) {
	standby := &Postgres{bin: p.bin, args: p.args, owner: p.owner, primary: via}
	standby.server = server{engine: standby, name: p.name, dir: dir, crashSignal: p.crashSignal, password: p.password}
	if err := standby.start(ctx); err != nil {
		return nil, err
	}
	return standby, nil
}

// Promote makes a standby a primary.
func (p *Postgres) Promote(ctx context.Context) error { return p.exec(ctx, "SELECT pg_promote()") }

// URL returns the superuser's URL for the default database.
func (p *Postgres) URL() string { return p.databaseURL("postgres") }

// CreateDatabase creates the database unless it exists, and returns its URL.
func (p *Postgres) CreateDatabase(ctx context.Context, name string) (string, error) {
	err := p.exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize())
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || pgErr.Code != duplicateDatabase) {
		return "", fmt.Errorf("create database %s: %w", name, err)
	}
	return p.databaseURL(name), nil
}

// DropDatabase drops the database, ending any session that is using it.
func (p *Postgres) DropDatabase(ctx context.Context, name string) error {
	if err := p.exec(ctx, "DROP DATABASE IF EXISTS "+pgx.Identifier{name}.Sanitize()+" WITH (FORCE)"); err != nil {
		return fmt.Errorf("drop database %s: %w", name, err)
	}
	return nil
}

func (p *Postgres) databaseURL(name string) string {
	u := url.URL{
		Scheme: "postgres", User: url.UserPassword(superuser, p.password),
		Host: p.Addr(), Path: "/" + name, RawQuery: "sslmode=disable",
	}
	return u.String()
}

func (p *Postgres) ping(ctx context.Context) error { return p.exec(ctx, "SELECT 1") }

func (p *Postgres) exec(ctx context.Context, sql string) error {
	conn, err := pgconn.Connect(ctx, p.URL())
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, sql).Close(), conn.Close(ctx))
}

func (p *Postgres) prepare() (*exec.Cmd, error) {
	_, err := os.Stat(p.path("-data"))
	if errors.Is(err, fs.ErrNotExist) {
		err = p.initialize()
	}
	if err != nil {
		return nil, err
	}
	cmd, data, err := p.tool("postgres", p.path("-data"))
	cmd.Args = append(cmd.Args, "-D", data, "-h", "127.0.0.1", "-p", strconv.Itoa(p.port),
		"-c", "unix_socket_directories=", "-c", "timezone=UTC")
	cmd.Args = append(cmd.Args, p.args...)
	return cmd, err
}

// initialize builds the data directory aside and then moves it into place, so
// that an interrupted first start leaves nothing half made.
func (p *Postgres) initialize() error {
	staging := p.path("-init")
	passwordFile := filepath.Join(staging, "password")
	err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700), os.WriteFile(passwordFile, []byte(p.password), 0o600))
	if err == nil && p.owner != nil {
		uid, gid := int(p.owner.Uid), int(p.owner.Gid)
		err = errors.Join(os.Chown(passwordFile, uid, gid), os.Chown(staging, uid, gid))
	}
	if err != nil {
		return err
	}
	program := "initdb"
	if p.primary != "" {
		program = "pg_basebackup"
	}
	cmd, dir, err := p.tool(program, staging)
	if err != nil {
		return err
	}
	cmd.Args = append(cmd.Args, "-D", dir+"/data", "--username", superuser)
	if p.primary != "" {
		cmd.Args = append(cmd.Args, "--dbname", "postgres://"+p.primary+"?sslmode=disable", "--write-recovery-conf", "--checkpoint", "fast")
		cmd.Env = append(cmd.Env, "PGPASSWORD="+p.password)
	} else {
		cmd.Args = append(cmd.Args, "--pwfile", dir+"/password", "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C")
	}
	if slices.Contains(p.args, "fsync=off") {
		cmd.Args = append(cmd.Args, "--no-sync")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w:\n%s", program, err, output)
	}
	if err := os.Rename(filepath.Join(staging, "data"), p.path("-data")); err != nil {
		return err
	}
	return os.RemoveAll(staging)
}

// tool returns a command for one of Postgres's programs, and the path by which
// that command reaches dir.
func (p *Postgres) tool(name, dir string) (cmd *exec.Cmd, path string, err error) {
	cmd = p.command(filepath.Join(p.bin, name))
	cmd.Dir = "/" // Postgres insists on a working directory that it may enter
	if p.owner == nil {
		return cmd, dir, nil
	}
	cmd.SysProcAttr.Credential = p.owner
	opened, err := os.Open(dir)
	if err != nil {
		return cmd, "", err
	}
	p.inherited = append(p.inherited, opened)
	return cmd, handOver(cmd, opened), nil
}

// unprivileged returns the account to run Postgres as, since it refuses root:
// the one its package made, or else nobody.
func unprivileged() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	if u, err := user.Lookup("postgres"); err == nil {
		var account syscall.Credential
		if _, err := fmt.Sscan(u.Uid+" "+u.Gid, &account.Uid, &account.Gid); err == nil {
			return &account
		}
	}
	const nobody = 65534
	return &syscall.Credential{Uid: nobody, Gid: nobody}
}
