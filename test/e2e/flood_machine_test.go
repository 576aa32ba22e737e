//go:build linux && !cluster

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// scantServer may open 1,024 files, which gives it a capacity of 384.
func scantServer(t *testing.T) *user {
	u := ownServer(t)
	log, err := os.OpenFile(filepath.Join(u.dir, "log"), os.O_APPEND|os.O_WRONLY, 0)
	u.must(errors.Join(err, u.stop()))
	u.cmd = exec.Command("sh", append([]string{"-c", `ulimit -n 1024 && exec "$@"`, "sh", built("rouse")}, u.args...)...)
	u.cmd.Stderr, u.cmd.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	stdout, err := u.cmd.StdoutPipe()
	u.must(errors.Join(err, u.cmd.Start(), log.Close()))
	_, err = bufio.NewReader(stdout).ReadString('\n')
	u.must(errors.Join(err, u.connect()))
	return u
}

func TestAFloodLeavesOtherServicesAndTheAPITheirDescriptors(t *testing.T) {
	u := scantServer(t)
	u.run("rouse", "deploy", "dev.local/app", "--name", "flooded", "--max-scale", "1")
	dial := func(n int, text string) net.Conn {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 1, 0, byte(1+n%8))}}).Dial("tcp", u.gateway())
		u.must(err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, text)
		u.must(errors.Join(err, conn.SetDeadline(time.Now().Add(time.Minute))))
		return conn
	}
	upgrade := fmt.Sprintf("GET /websocket HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n", u.host("flooded"))
	statuses := map[int]int{}
	for n := range 300 {
		response, err := http.ReadResponse(bufio.NewReader(dial(n, upgrade)), nil)
		u.must(err)
		statuses[response.StatusCode]++
	}
	equal(t, "the statuses", fmt.Sprint(statuses), "map[101:288 503:12]")
	for n := range 1500 {
		dial(n, "GET / HTTP/1.1\r\nX-Slow: ")
	}

	u.run("rouse", "deploy", "dev.local/app", "--name", "other")
	equal(t, "the other service", u.get("other", "/"), "Hello World!\n")
	request, err := http.NewRequest(http.MethodGet, "http://"+u.address+":8081/metrics", nil)
	u.must(err)
	_, metrics, err := send(&http.Transport{DisableKeepAlives: true}, request)
	u.must(err)
	open, _ := strconv.Atoi(strings.TrimPrefix(regexp.MustCompile(`(?m)^process_open_fds \d+`).FindString(metrics), "process_open_fds "))
	if t.Log(open, "descriptors"); open < 2*288 || open > 900 || strings.Contains(u.log(), "too many open files") {
		t.Errorf("%d descriptors are open", open)
	}
}
