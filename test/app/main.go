// App is the program that the end-to-end tests deploy. It has no handler for SIGTERM, so it dies
// of one at once.
//
// Its first argument, if any, is "exit", "deaf", "spawn", "stumble PATH", "write PATH TEXT", "exists PATH" or "try TARGET...".
// LISTEN replaces the address from PORT, DELAY is a wait before it listens, and LIFE one before it exits. With
// HEALTH_FILE it is healthy only while that file exists, and has port 9000 open for as long.
package main

import (
	"cmp"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"time"
)

func main() {
	log.SetFlags(0)
	switch args := append(os.Args[1:], ""); args[0] {
	case "exit":
		log.Println("no database")
		os.Exit(5)
	case "deaf":
		time.Sleep(time.Hour)
	case "spawn": // leaves a child that holds its output, as a shell script would
		child := exec.Command(os.Args[0], "deaf")
		child.Stdout = os.Stdout
		must(child.Run())
	case "stumble": // fails until an earlier run has left the file
		if _, err := os.Stat(args[1]); err != nil {
			must(os.WriteFile(args[1], nil, 0o644))
			log.Fatal("stumbled")
		}
	case "write":
		must(os.WriteFile(args[1], []byte(args[2]), 0o644))
		return
	case "try":
		fmt.Print(try(os.Args[2:]))
		return
	case "exists":
		_, err := os.Stat(args[1])
		must(err)
		return
	}
	if life, err := time.ParseDuration(os.Getenv("LIFE")); err == nil {
		time.AfterFunc(life, func() { log.Fatal("gave up") })
	}
	delay, _ := time.ParseDuration(os.Getenv("DELAY"))
	time.Sleep(delay)
	server := http.Server{Addr: cmp.Or(os.Getenv("LISTEN"), ":"+os.Getenv("PORT")), Handler: routes(), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if healthFile != "" {
		go showHealthOnPort(":9000")
	}
	fmt.Println("started", os.Getenv("K_REVISION"))
	must(server.ListenAndServe())
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
