package client

import "github.com/sjnode/sjnode/internal/quickjson"

// On the wire a job is one flat object, whose member "bundle" is a digest or an object
// according to its kind.
type jobHead Job

// MarshalJSON writes the job as the protocol's clients read it.
func (j Job) MarshalJSON() ([]byte, error) {
	if j.Idea != nil {
		return quickjson.Marshal(struct {
			jobHead
			*IdeaJob
		}{jobHead(j), j.Idea})
	}
	if j.Screen != nil {
		return quickjson.Marshal(struct {
			jobHead
			*AddendumJob
		}{jobHead(j), j.Screen})
	}
	if j.Rating != nil {
		return quickjson.Marshal(struct {
			jobHead
			*RatingJob
		}{jobHead(j), j.Rating})
	}
	return quickjson.Marshal(struct {
		jobHead
		*BundleJob
	}{jobHead(j), j.Work})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (j *Job) UnmarshalJSON(data []byte) error {
	*j = Job{}
	if err := quickjson.Unmarshal(data, (*jobHead)(j)); err != nil {
		return err
	}
	if j.Kind == "goal_check" {
		return nil
	}
	if j.Kind == "idea_screen" {
		return quickjson.Unmarshal(data, &j.Idea)
	}
	if j.Kind == "addendum_screen" {
		return quickjson.Unmarshal(data, &j.Screen)
	}
	if j.Kind == "importance_rating" {
		return quickjson.Unmarshal(data, &j.Rating)
	}
	return quickjson.Unmarshal(data, &j.Work)
}
