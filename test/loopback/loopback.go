// Package loopback is a real client for a server on this machine. What it hears is the standard for the runtime's fake
// network.
package loopback

import (
	"errors"
	"net"
	"strings"
	"time"
)

// Client has one connection, or exchanges datagrams.
type Client struct {
	conn net.Conn
	// datagrams is set in the place of conn's own writing. They go to whoever has answered last, as in TFTP.
	datagrams net.PacketConn
	peer      net.Addr
}

// Dial takes a network of package net, and a port on the loopback or the abstract name of a Unix socket.
func Dial(network, place string) (*Client, error) {
	host := "127.0.0.1"
	if strings.HasSuffix(network, "6") {
		host = "::1"
	}
	switch network {
	case "unixgram":
		conn, err := net.ListenUnixgram(network, &net.UnixAddr{Name: place + "-client"})
		return &Client{conn, conn, &net.UnixAddr{Name: place, Net: network}}, err
	case "udp", "udp6":
		peer, err := net.ResolveUDPAddr(network, net.JoinHostPort(host, place))
		if err != nil {
			return nil, err
		}
		conn, err := net.ListenUDP(network, &net.UDPAddr{IP: peer.IP})
		return &Client{conn, conn, peer}, err
	case "unix":
		conn, err := net.Dial(network, place)
		return &Client{conn: conn}, err
	default:
		conn, err := net.Dial(network, net.JoinHostPort(host, place))
		return &Client{conn: conn}, err
	}
}

// Send sends one message.
func (c *Client) Send(message string) (err error) {
	if c.datagrams != nil {
		_, err = c.datagrams.WriteTo([]byte(message), c.peer)
	} else {
		_, err = c.conn.Write([]byte(message))
	}
	return err
}

// Receive gives the next bytes that come within the time.
func (c *Client) Receive(patience time.Duration) (string, error) {
	if err := c.conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	bytes := make([]byte, 1<<16)
	if c.datagrams == nil {
		size, err := c.conn.Read(bytes)
		return string(bytes[:size]), err
	}
	size, from, err := c.datagrams.ReadFrom(bytes)
	if err == nil {
		c.peer = from
	}
	return string(bytes[:max(size, 0)]), err
}

// HangUp ends the client's half of the connection. Replies still come.
func (c *Client) HangUp() error {
	stream, ok := c.conn.(interface{ CloseWrite() error })
	if !ok || c.datagrams != nil {
		return errors.New("datagrams have no connection to hang up")
	}
	return stream.CloseWrite()
}

// Close frees the client's socket.
func (c *Client) Close() error { return c.conn.Close() }
