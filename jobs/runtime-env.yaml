# For `ray job submit --runtime-env jobs/runtime-env.yaml -- python -m alzray ...` from a checkout.
# Only code and study files are uploaded. Data must already be where the cluster can read it.
working_dir: .
excludes: ["/[!.]*", "/.?*", "!/platform", "!/platform/**", "!/jobs", "!/jobs/**", "__pycache__"]
env_vars:
  PYTHONPATH: platform
