package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command describes a program to run.
type Command struct {
	// Name names the process in errors, and its log file.
	Name string
	// Path is the executable.
	Path string
	Args []string
	// Env is added to this process's environment.
	Env []string
	// Prepare, if set, has the last word on each start, as on its environment or its user.
	Prepare func(*exec.Cmd)
	// Ready, if set, is polled after each start until it returns nil.
	Ready func(context.Context) error
}

// Process is a child that can be signalled, stopped and started again. Its output goes to one log
// file across restarts. On Linux it dies with its parent.
type Process struct {
	command Command
	logPath string

	mutex  sync.Mutex
	latest *execution
}

// execution is one run of a Process. Its cmd.ProcessState may be read once done is closed.
type execution struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// StartProcess starts a command that belongs to no cluster, and waits until it is ready.
func StartProcess(ctx context.Context, command Command, logPath string) (*Process, error) {
	p := &Process{command: command, logPath: logPath}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// Start runs a process that has ended again, and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	if err := p.spawn(); err != nil {
		return fmt.Errorf("starting %s: %w", p.command.Name, err)
	}
	if p.command.Ready == nil {
		return nil
	}
	if err := p.Await(ctx, p.command.Ready); err != nil {
		p.Kill()
		return err
	}
	return nil
}

func (p *Process) spawn() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.latest != nil && p.latest.running() {
		return errors.New("it is still running")
	}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(p.command.Path, p.command.Args...)
	cmd.Env = append(os.Environ(), p.command.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes()
	if p.command.Prepare != nil {
		p.command.Prepare(cmd)
	}

	run := &execution{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(run.done)
		started <- cmd.Start()
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
	}()
	if err := <-started; err != nil {
		return err
	}
	p.latest = run
	return nil
}

func (e *execution) running() bool {
	select {
	case <-e.done:
		return false
	default:
		return true
	}
}

func (p *Process) execution() *execution {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.latest
}

// Await is [Poll], but gives up when the process ends. Its error holds the end of the log.
func (p *Process) Await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	run := p.execution()
	go func() {
		select {
		case <-run.done:
			cancel(fmt.Errorf("it ended with %s", run.cmd.ProcessState))
		case <-ctx.Done():
		}
	}()
	if err := Poll(ctx, check); err != nil {
		return fmt.Errorf("waiting for %s: %w\n%s", p.command.Name, err, p.LogTail(20))
	}
	return nil
}

// PID is the id of the latest run.
func (p *Process) PID() int { return p.execution().cmd.Process.Pid }

// Running says whether the latest run has yet to end.
func (p *Process) Running() bool { return p.execution().running() }

// Signal sends a signal, and does not wait.
func (p *Process) Signal(signal os.Signal) error { return p.execution().cmd.Process.Signal(signal) }

// Wait blocks until the process ends. The state has its exit code and resource usage.
func (p *Process) Wait(ctx context.Context) (*os.ProcessState, error) {
	run := p.execution()
	select {
	case <-run.done:
		return run.cmd.ProcessState, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for %s to end: %w", p.command.Name, context.Cause(ctx))
	}
}

// Stop sends SIGTERM and waits. A process that takes more than a minute is killed.
func (p *Process) Stop() *os.ProcessState {
	run := p.execution()
	_ = run.cmd.Process.Signal(syscall.SIGTERM) // It fails only if the process has ended.
	select {
	case <-run.done:
		return run.cmd.ProcessState
	case <-time.After(time.Minute):
		return p.Kill()
	}
}

// Kill ends the process at once, and waits.
func (p *Process) Kill() *os.ProcessState {
	run := p.execution()
	_ = run.cmd.Process.Kill() // It fails only if the process has ended.
	<-run.done
	return run.cmd.ProcessState
}

// Restart kills the process, starts it again, and waits until it is ready.
func (p *Process) Restart(ctx context.Context) error {
	p.Kill()
	return p.Start(ctx)
}

// LogPath is the file that holds the standard output and error of all runs.
func (p *Process) LogPath() string { return p.logPath }

// Log returns all output so far, or why it cannot be read.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// LogTail returns the last lines of the output.
func (p *Process) LogTail(lines int) string {
	all := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
