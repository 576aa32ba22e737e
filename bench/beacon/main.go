// Beacon is the program of the benchmark's bare Pods. It connects to its argument, to say that it runs.
package main

import (
	"log"
	"net"
	"os"
	"time"
)

func main() {
	if _, err := net.Dial("tcp", os.Args[1]); err != nil {
		log.Fatal(err)
	}
	time.Sleep(time.Hour)
}
