package client

import "encoding/json"

// On the wire a job is one flat object, whose member "bundle" is a digest or an object
// according to its kind.
type jobHead Job

// MarshalJSON writes the job as the protocol's clients read it.
func (j Job) MarshalJSON() ([]byte, error) {
	if j.Screen != nil {
		return json.Marshal(struct {
			jobHead
			*AddendumJob
		}{jobHead(j), j.Screen})
	}
	return json.Marshal(struct {
		jobHead
		*BundleJob
	}{jobHead(j), j.Work})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (j *Job) UnmarshalJSON(data []byte) error {
	*j = Job{}
	if err := json.Unmarshal(data, (*jobHead)(j)); err != nil {
		return err
	}
	if j.Kind == "addendum_screen" {
		return json.Unmarshal(data, &j.Screen)
	}
	return json.Unmarshal(data, &j.Work)
}
