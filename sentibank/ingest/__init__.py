"""From lists to `photos` and `images`: stage the rows, plan what is missing, then fetch it batch by batch."""
