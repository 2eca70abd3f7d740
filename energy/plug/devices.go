package plug

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/icholy/digest"

	"github.com/benchrow/benchrow/energy"
)

// devices opens each kind of device, and describes its sensor. This file has every route that is ever sent.
var devices = map[string]func(ctx context.Context, c *client, s *energy.Source) (device, error){
	Shelly: openShelly, Tasmota: openTasmota, HomeAssistant: openHomeAssistant,
}

var modelShape = regexp.MustCompile(`^[\w -]{1,24}$`)

func openShelly(ctx context.Context, c *client, s *energy.Source) (device, error) {
	var about struct {
		Generation int    `json:"gen"`
		App        string `json:"app"`
		Type       string `json:"type"`
	}
	if err := c.get(ctx, "/shelly", &about); err != nil {
		return nil, err
	}
	s.Name = strings.TrimSpace("Shelly " + modelShape.FindString(cmp.Or(about.App, about.Type)))
	if about.Generation < 2 {
		if c.password != "" {
			c.sign = func(r *http.Request) { r.SetBasicAuth(c.user, c.password) }
		}
		return c.firstShelly, nil
	}
	if c.password != "" {
		c.http.Transport = &digest.Transport{Username: c.user, Password: c.password, Transport: c.http.Transport}
	}
	return c.laterShelly, nil
}

func (c *client) firstShelly(ctx context.Context) (map[string]channel, error) {
	type meter struct {
		Power   *float64 `json:"power"`
		Total   *float64 `json:"total"`
		Voltage float64  `json:"voltage"`
		Valid   *bool    `json:"is_valid"`
	}
	var status struct{ Meters, EMeters []meter }
	err := c.get(ctx, "/status", &status)
	channels := map[string]channel{}
	for i, m := range append(status.EMeters, status.Meters...) {
		// A relay with no meter has no total, and reports a power that its owner typed in.
		if m.Power != nil && m.Total != nil && (m.Valid == nil || *m.Valid) {
			channels[strconv.Itoa(i)] = channel{*m.Power, fmt.Sprint(*m.Total, m.Voltage)}
		}
	}
	return channels, err
}

func (c *client) laterShelly(ctx context.Context) (map[string]channel, error) {
	var status map[string]json.RawMessage
	err := c.get(ctx, "/rpc/Shelly.GetStatus", &status)
	channels := map[string]channel{}
	for key, raw := range status {
		var part struct {
			Relay            *float64                `json:"apower"`
			Clamp            *float64                `json:"act_power"`
			Phases           *float64                `json:"total_act_power"`
			Energy           struct{ Total float64 } `json:"aenergy"`
			Voltage, Current float64
			Errors           []string
		}
		kind, number, _ := strings.Cut(key, ":")
		if _, notNumber := strconv.ParseUint(number, 10, 8); notNumber != nil || json.Unmarshal(raw, &part) != nil {
			continue
		}
		watts := map[string]*float64{"switch": part.Relay, "pm1": part.Relay, "em1": part.Clamp, "em": part.Phases}[kind]
		if watts != nil && !strings.Contains(strings.Join(part.Errors, " "), "power_meter_failure") {
			channels[number] = channel{*watts, fmt.Sprint(part.Energy.Total, part.Voltage, part.Current)}
		}
	}
	return channels, err
}

func openTasmota(_ context.Context, c *client, s *energy.Source) (device, error) {
	s.Name, s.Averaging = "Tasmota", 4*time.Second // common plugs time single pulses, and trail by up to that long
	c.denied += ", or set SetOption128 1 in its console"
	route := "/cm?cmnd=Status%2010"
	if c.password != "" {
		route += "&" + url.Values{"user": {c.user}, "password": {c.password}}.Encode()
	}
	return func(ctx context.Context) (map[string]channel, error) {
		var status struct {
			Warning   string
			StatusSNS struct {
				Energy struct{ Power, Total, Voltage, Current json.RawMessage }
			}
		}
		if err := c.get(ctx, route, &status); err != nil {
			return nil, err
		}
		if status.Warning != "" {
			return nil, fmt.Errorf("it denies access; %s", c.denied)
		}
		e, channels := status.StatusSNS.Energy, map[string]channel{}
		powers := make([]*float64, 1)
		if json.Unmarshal(e.Power, &powers[0]) != nil && json.Unmarshal(e.Power, &powers) != nil {
			powers = nil // it has no meter
		}
		for i, watts := range powers {
			if watts != nil {
				channels[strconv.Itoa(i)] = channel{*watts, fmt.Sprintf("%s %s %s", e.Total, e.Voltage, e.Current)}
			}
		}
		return channels, nil
	}, nil
}

func openHomeAssistant(_ context.Context, c *client, s *energy.Source) (device, error) {
	s.Name, s.Refresh = "Home Assistant", 30*time.Second // it repeats the last value that it was sent, however old
	c.denied = "give a long-lived access token in $" + TokenVariable
	if c.password != "" {
		c.sign = func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+c.password) }
	}
	return func(ctx context.Context) (map[string]channel, error) {
		var entity struct {
			State      string
			Updated    string `json:"last_updated"`
			Attributes struct {
				Unit string `json:"unit_of_measurement"`
			}
		}
		if err := c.get(ctx, "/api/states/"+c.entity, &entity); err != nil {
			return nil, err
		}
		value, err := strconv.ParseFloat(entity.State, 64)
		scale, isPower := map[string]float64{"W": 1, "kW": 1000}[entity.Attributes.Unit]
		switch {
		case !isPower:
			return nil, errors.New("the sensor's unit is neither W nor kW; name the one for power, not for energy")
		case err != nil:
			return nil, errors.New("the sensor has no value; see in Home Assistant that its device is available")
		}
		return map[string]channel{"0": {value * scale, entity.Updated}}, nil
	}, nil
}
