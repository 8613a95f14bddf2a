// TLS for the listener. Asio's own stream keeps some 70 kB of buffers for each connection, which is most of a gigabyte
// in a large fleet. Here OpenSSL works on the socket itself, and has a buffer only while bytes are under way.
#pragma once

#include <memory>
#include <optional>

#include <boost/asio/compose.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/buffer_traits.hpp>
#include <boost/beast/core/buffers_prefix.hpp>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "common/base/clock.hpp"

namespace promptherd::http {

// It has what Connection uses of beast::tcp_stream. One operation runs at a time.
class TlsStream {
  using Socket = boost::asio::ip::tcp::socket;
  using ErrorCode = boost::system::error_code;

  // Repeats one call of OpenSSL's until it no longer asks for the socket.
  template <class Call>
  struct Operation {
    void operator()(auto& self, ErrorCode error = {}) {
      if (has_waited) stream->timer_.cancel();
      if (error || outcome) return self.complete(error ? error : *outcome, count);
      ERR_clear_error();
      const int need = stream->socket_->is_open() ? SSL_get_error(stream->ssl_.get(), call(stream->ssl_.get(), &count))
                                                  : SSL_ERROR_SYSCALL;
      if (need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE) {
        has_waited = true;
        stream->watch_deadline();
        return stream->socket_->async_wait(need == SSL_ERROR_WANT_READ ? Socket::wait_read : Socket::wait_write,
                                           std::move(self));
      }
      outcome = need == SSL_ERROR_NONE ? ErrorCode() : ErrorCode(boost::asio::error::eof);
      if (has_waited) return self.complete(*outcome, count);
      boost::asio::post(stream->get_executor(), std::move(self));
    }

    TlsStream* stream;
    Call call;
    bool has_waited = false;
    std::size_t count = 0;
    std::optional<ErrorCode> outcome{};
  };

  template <class Call, class Token>
  auto start(Call call, Token&& token) {
    return boost::asio::async_compose<Token, void(ErrorCode, std::size_t)>(Operation<Call>{this, call}, token,
                                                                           *socket_);
  }

 public:
  using executor_type = Socket::executor_type;  // NOLINT(readability-identifier-naming): Asio's name.

  TlsStream(Socket socket, SSL_CTX* context)
      : socket_(std::make_shared<Socket>(std::move(socket))),
        timer_(socket_->get_executor()),
        ssl_(SSL_new(context), SSL_free) {
    ErrorCode error;
    socket_->non_blocking(true, error);  // NOLINT(bugprone-unused-return-value)
    if (error || !ssl_ || SSL_set_fd(ssl_.get(), socket_->native_handle()) != 1) {
      close();
      return;
    }
    SSL_set_mode(ssl_.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_set_read_ahead(ssl_.get(), 1);
    SSL_set_accept_state(ssl_.get());  // The first read shakes hands.
  }

  executor_type get_executor() { return socket_->get_executor(); }
  Socket& socket() { return *socket_; }
  void expires_after(Duration patience) { deadline_ = Stopwatch::now() + patience; }

  // After the first read: whether the client has proved that it can read the server's own key, which lies in the home.
  bool peer_has_our_key() const {
    const X509* theirs = SSL_get0_peer_certificate(ssl_.get());
    return theirs != nullptr && X509_cmp(theirs, SSL_get_certificate(ssl_.get())) == 0;
  }

  void close() {
    ErrorCode ignored;
    socket_->close(ignored);  // NOLINT(bugprone-unused-return-value)
  }

  template <class Buffers, class Token>
  auto async_read_some(const Buffers& buffers, Token&& token) {
    const auto read = [buffer = boost::beast::buffers_front(buffers)](SSL* ssl, std::size_t* count) {
      return SSL_read_ex(ssl, buffer.data(), buffer.size(), count);
    };
    return start(read, std::forward<Token>(token));
  }

  template <class Token>
  auto async_write_some(boost::asio::const_buffer buffer, Token&& token) {
    const auto write = [buffer](SSL* ssl, std::size_t* count) {
      return SSL_write_ex(ssl, buffer.data(), buffer.size(), count);
    };
    return start(write, std::forward<Token>(token));
  }

 private:
  void watch_deadline() {
    timer_.expires_at(deadline_);
    timer_.async_wait([weak = std::weak_ptr(socket_)](ErrorCode error) {
      if (const auto socket = weak.lock(); socket && !error)
        socket->close(error);  // NOLINT(bugprone-unused-return-value)
    });
  }

  std::shared_ptr<Socket> socket_;  // The timer may outlast the stream by a moment.
  boost::asio::steady_timer timer_;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
  Stopwatch::time_point deadline_;
};

}  // namespace promptherd::http
