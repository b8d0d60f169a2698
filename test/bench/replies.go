package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v3/net"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/test/loopback"
)

const (
	// silence is how long a real client listens before it sends its next message.
	silence = 500 * time.Millisecond
	// servedRuns is enough for a late snapshot, and for a rewind to it.
	servedRuns = 30
)

var timeOfReply = regexp.MustCompile(`(?m)^Date: .*$`)

func withoutTimes(replies string) string { return timeOfReply.ReplaceAllString(replies, "Date:") }

// replies has each server answer the messages in its recipe's file "talk", to a real client and through sanshift. The
// second message meets the recipe's bug.
func (b *bench) replies() error {
	all, err := b.describedRecipes(serverRecipes)
	if err != nil || len(all) == 0 {
		return err
	}
	fmt.Print("\n| server | bytes of replies | the same by hand, forked and rewound | overflow in the second message |\n|---|---|---|---|\n")
	var failure error
	for _, t := range all {
		folder := b.recipeFolder(t, plainBuild)
		talk, err := os.ReadFile(filepath.Join(folder, "talk"))
		if err != nil {
			return err
		}
		more, _ := os.ReadFile(filepath.Join(folder, "loopback-args")) // most listen only there anyway
		t.args = append(t.args, strings.Fields(string(more))...)
		messages := strings.Split(string(talk), config.MessageSeparator)
		want, err := realReplies(t, filepath.Join(folder, "target"), messages)
		if err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		differs, missed := b.compareReplies(t, talk, withoutTimes(want)), b.findSecondMessagesBug(withPlantedBug(t), messages)
		fmt.Printf("| %s | %d | %t | %s |\n", t.name, len(want), differs == nil, map[bool]string{true: "found", false: "missed"}[missed == nil])
		if err := errors.Join(differs, missed); err != nil {
			log.Printf("%s: %v", t.name, err)
			failure = errors.New("a server has failed: see above")
		}
	}
	return failure
}

// awaitBinding also makes sure that no other program gets the messages.
func awaitBinding(pid int, network, port string) error {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		sockets, _ := net.ConnectionsPid(network, int32(pid)) // it is asked again
		if slices.ContainsFunc(sockets, func(s net.ConnectionStat) bool { return fmt.Sprint(s.Laddr.Port) == port }) {
			return nil
		}
	}
	return fmt.Errorf("it has not bound %s:%s: stop whatever else has that port", network, port)
}

func realReplies(t target, program string, messages []string) (replies string, err error) {
	server := exec.Command(program, t.args...)
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := server.Start(); err != nil {
		return "", err
	}
	defer func() { _, _ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL), server.Wait() }()
	network, port, _ := strings.Cut(t.socket, ":")
	if err := awaitBinding(server.Process.Pid, network, port); err != nil {
		return "", err
	}
	client, err := loopback.Dial(network, port)
	if err != nil {
		return "", err
	}
	defer client.Close()
	for _, message := range messages {
		for err = client.Send(message); err == nil; {
			var more string
			more, err = client.Receive(silence)
			replies += more
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, io.EOF) {
			return "", err
		}
	}
	if replies == "" {
		return "", errors.New("it does not answer a real client: mend its recipe")
	}
	return replies, nil
}

func (b *bench) compareReplies(t target, talk []byte, want string) error {
	argv, err := b.command(t, defaultSide)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	byHand := exec.CommandContext(ctx, argv[0], argv[1:]...)
	byHand.Env, byHand.Stdin = append(os.Environ(), "SANSHIFT_SOCKET="+t.socket), bytes.NewReader(talk)
	if got, err := byHand.Output(); err != nil || withoutTimes(string(got)) != want {
		return errors.Join(err, fmt.Errorf("by hand it answers %q, and not %q", got, want))
	}
	return errors.Join(b.compareServed(ctx, t, argv, "fork", talk, want), b.compareServed(ctx, t, argv, "rewind", talk, want))
}

func (b *bench) compareServed(ctx context.Context, t target, argv []string, reset string, talk []byte, want string) error {
	out, err := os.OpenFile(filepath.Join(b.folder, "replies"), os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	defer out.Close()
	server, err := forksrv.Start(ctx, forksrv.Options{Bundle: argv[0], Args: argv[1:], Stdout: out, Timeout: time.Minute, Settings: map[string]string{"socket": t.socket, "reset": reset}})
	if err != nil {
		return err
	}
	defer server.Close()
	for range servedRuns {
		if r, err := server.Run(ctx, talk); err != nil || r.Outcome != forksrv.OK {
			return errors.Join(err, fmt.Errorf("with reset=%s the outcome is %v", reset, r.Outcome))
		}
	}
	// Some inputs are run a second time, as for a proof.
	text, err := os.ReadFile(out.Name())
	if got := withoutTimes(string(text)); strings.Count(got, want) < servedRuns || strings.ReplaceAll(got, want, "") != "" {
		return errors.Join(err, fmt.Errorf("with reset=%s it answers %.2000q, and not %q each time", reset, got, want))
	}
	return nil
}

func (b *bench) findSecondMessagesBug(t target, messages []string) error {
	argv, err := b.command(t, defaultSide)
	if err != nil {
		return err
	}
	ctx := context.Background()
	server, err := forksrv.Start(ctx, forksrv.Options{Bundle: argv[0], Args: argv[1:], Timeout: time.Minute, Settings: map[string]string{"socket": t.socket}})
	if err != nil {
		return err
	}
	defer server.Close()
	for range servedRuns {
		if r, err := server.Run(ctx, []byte(messages[0])); err != nil || r.Outcome != forksrv.OK {
			return errors.Join(err, fmt.Errorf("the outcome of the first message alone is %v", r.Outcome))
		}
	}
	r, err := server.Run(ctx, []byte(messages[0]+config.MessageSeparator+messages[1]))
	if err != nil || r.Outcome != forksrv.Crash || r.Report() == nil || !strings.Contains(r.Report().Text, "in planted_overflow") {
		return errors.Join(err, fmt.Errorf("the outcome of the second message is %v", r.Outcome))
	}
	return nil
}
