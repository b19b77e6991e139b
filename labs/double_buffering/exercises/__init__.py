"""From one copy to a pipeline, in Pallas's TPU dialect."""
