"""Set recorded spend beside a provider's own export."""
