def centre_output_head(network): pass
