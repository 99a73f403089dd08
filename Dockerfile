FROM python:3.11-slim

# curl is for health checks.
RUN apt-get update && apt-get install --yes --no-install-recommends curl && rm -rf /var/lib/apt/lists/*

# The default build of torch is for the CPU, and gigabytes smaller than those for CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /srv/fedseal
COPY constraints.txt .
RUN pip install --no-cache-dir --constraint constraints.txt --index-url "$TORCH_INDEX" \
    --extra-index-url https://pypi.org/simple torch torchvision

COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt ".[dp,s3]" \
    && mv "$(python -c 'from fedseal.node.devnet.binary import anvil_path; print(anvil_path())')" /usr/local/bin/anvil

# A new volume takes the owner and mode of the folder that it is mounted on.
RUN useradd --uid 1000 --no-create-home --home-dir /srv/home fedseal \
    && install --directory --owner fedseal --group fedseal --mode 700 /srv/home /srv/mail
USER fedseal
WORKDIR /srv/home
CMD ["fedseal", "node"]
