"""A real MCP server on standard input and output. `mcp_server.mjs` has the same tools on the TypeScript SDK."""

from mcp.server.fastmcp import FastMCP
from mcp.types import CallToolResult, ResourceLink

server = FastMCP("sums", log_level="CRITICAL")


@server.tool()
def divide(top: int, bottom: int) -> float:
    """Divide two numbers."""
    return top / bottom


@server.tool()
def deploy(config: str = "default") -> str:
    """Deploy."""
    return f"deployed {config}"


@server.tool()
def place(point: tuple[int, int], name: str, day: str) -> str:
    """Name a point."""
    return f"{name} at {point[0]},{point[1]} on {day}"


@server.tool()
def weather() -> CallToolResult:
    """Give data and no text."""
    return CallToolResult(content=[], structuredContent={"degrees": 21})


@server.tool()
def link() -> CallToolResult:
    """Give a link."""
    return CallToolResult(content=[ResourceLink(type="resource_link", uri="file:///menu.txt", name="menu")])


if __name__ == "__main__":
    server.run()
