package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// MessageSeparator splits an input for a socket.
const MessageSeparator = "<<NEXT>>"

// maxSocketPath is what the kernel's address holds.
const maxSocketPath = 107

// parseSocket gives the one spelling of an address.
func parseSocket(text string) (string, error) {
	kind, place, _ := strings.Cut(text, ":")
	port, err := strconv.ParseUint(place, 10, 16)
	kind = strings.ToLower(kind)
	switch {
	case text == "":
		return "", nil
	case (kind == "tcp" || kind == "udp") && err == nil && port > 0:
		return fmt.Sprint(kind, ":", port), nil
	case kind == "unix" && place != "" && len(place) <= maxSocketPath:
		return kind + ":" + place, nil
	default:
		return "", errors.New("give tcp:PORT, udp:PORT or unix:PATH, with a path of at most 107 bytes")
	}
}
