package postgrestest

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// nobody is the user that servers run as when the tests run as root, since PostgreSQL refuses to run as root.
const nobody = 65534

// Each script acts when its standard input closes, which also happens when this program is killed.
const (
	signalOnClose = `exec 3<&0; "$@" & server=$!; (read _ <&3; kill -$0 $server) & wait $server`
	removeOnClose = `read _; rm -rf "$0" || { sleep 2; rm -rf "$0"; }`
)

// process is a shell script that runs until its standard input is closed.
type process struct {
	stdin io.Closer
	ended chan struct{}
	log   string
}

func startProcess(script *exec.Cmd) (*process, error) {
	stdin, err := script.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := script.Start(); err != nil {
		return nil, err
	}
	started := &process{stdin: stdin, ended: make(chan struct{})}
	go func() {
		_ = script.Wait() // A server that is told to quit reports failure.
		close(started.ended)
	}()
	return started, nil
}

func (p *process) stop() {
	_ = p.stdin.Close() // It is closed already if the script has ended.
	<-p.ended
}

// supervise runs a server in dir, with its output in a file there. The signal ends it.
func supervise(dir, signal string, command ...string) (*process, error) {
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	script, err := unprivileged(dir, "sh", append([]string{"-c", signalOnClose, signal}, command...)...)
	if err != nil {
		return nil, err
	}
	script.Stdout, script.Stderr = log, log
	server, err := startProcess(script)
	if err == nil {
		server.log = log.Name()
	}
	return server, err
}

// temporaryFolder creates a folder, and a cleaner process that removes the folder when it is stopped.
func temporaryFolder() (dir string, cleaner *process, err error) {
	if dir, err = os.MkdirTemp("", "onerow-postgres-"); err != nil {
		return "", nil, err
	}
	script := exec.Command("sh", "-c", removeOnClose, dir)
	script.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cleaner, err = startProcess(script)
	return dir, cleaner, err
}

// unprivileged prepares a command that works in dir, out of reach of a terminal's Ctrl-C.
func unprivileged(dir, program string, args ...string) (*exec.Cmd, error) {
	command := exec.Command(program, args...)
	command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() != 0 {
		return command, nil
	}
	command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return command, os.Chown(dir, nobody, nobody)
}

func utf8Locale() string {
	if runtime.GOOS == "darwin" {
		return "en_US.UTF-8"
	}
	return "C.UTF-8"
}
