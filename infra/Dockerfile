# From the repository's root:
#   docker build -f infra/Dockerfile --target cpu -t deepsentibank:cpu .
#   docker build -f infra/Dockerfile --target gpu -t deepsentibank:gpu .
# PyPI's torch brings its own CUDA libraries, so the GPU image needs only the host's driver.

FROM python:3.12-slim AS base
# KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 sentibank
ENV PIP_NO_CACHE_DIR=1 HF_HOME=/opt/models HF_HUB_DISABLE_TELEMETRY=1 \
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
# Without this file, a Ray head asks cloud metadata addresses who it is.
RUN echo '{}' >/home/sentibank/ray_bootstrap_config.yaml && install -d -o sentibank /opt/models
WORKDIR /home/sentibank

FROM base AS cpu
RUN pip install torch==2.14.1+cpu torchvision==0.29.1+cpu \
    --find-links https://download.pytorch.org/whl/cpu/torch/ --find-links https://download.pytorch.org/whl/cpu/torchvision/
RUN --mount=type=bind,target=/source pip install /source
USER 1000
RUN python -c "from sentibank.models.weights import SIGLIP2, fetch; fetch(SIGLIP2)"

FROM base AS gpu
# torch.compile builds its kernels' launchers with a C compiler.
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
RUN pip install torch==2.14.1 torchvision==0.29.1
RUN --mount=type=bind,target=/source pip install /source
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
RUN python -c "from sentibank.models.weights import SIGLIP2, fetch; fetch(SIGLIP2)"
