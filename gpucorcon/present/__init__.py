"""Tables, figures, reports and files made from results. Nothing here computes on a tensor."""
