# From the checkout: docker build -f docker/Dockerfile --target cuda -t alzray:cuda .   (or --target cpu)
FROM python:3.14-slim-bookworm AS base
# libgomp1 is LightGBM's. `ray up` and KubeRay's health checks use the rest.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 alzray \
    && install -d -o alzray -g alzray /srv/alzray /srv/runs /srv/artifacts
ENV ALZRAY_HOME=/srv/alzray RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 MLFLOW_DISABLE_TELEMETRY=true
WORKDIR /home/alzray
# Without this file, Ray asks the cloud metadata address who hosts it.
RUN echo 'provider: {type: local}' > ray_bootstrap_config.yaml && chown alzray ray_bootstrap_config.yaml
COPY jobs jobs
COPY pyproject.toml constraints.txt README.md /opt/alzray/
COPY platform /opt/alzray/platform

# The usual torch wheel carries CUDA's libraries, and the host supplies the driver.
FROM base AS cuda
ARG EXTRAS=s3,postgres
RUN pip install --no-cache-dir -c /opt/alzray/constraints.txt "/opt/alzray[$EXTRAS]"
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV HOME=/home/alzray
USER 1000
CMD ["alzray", "--help"]

FROM base AS cpu
ARG EXTRAS=s3,postgres
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
ENV PATH=/opt/env/bin:$PATH
RUN micromamba create -y -p /opt/env -c conda-forge python=3.14 pip pytorch-cpu "torchvision=*=cpu*" \
    && micromamba clean -y --all \
    && pip install --no-cache-dir "/opt/alzray[$EXTRAS]" \
    && echo "PATH=$PATH" > /etc/profile.d/alzray.sh
ENV HOME=/home/alzray
USER 1000
CMD ["alzray", "--help"]
